# yaml-language-server: $schema=.tackroom/patch.schema.json
# This profile's changes to the rows that its bundles insert. `tackroom dump` shows those rows.
#
# - {id: model, merge: {model: deepseek-v4-pro}}
# - {id: persona, merge: {text: You are the agent of the platform team.}}
# - {id: tool-bash, disabled: true}
- insert:
    - {id: house-rules, name: base/prompt-section, config: {file: !path rules.md}}
- {id: acme-tool, merge: {min_length: 2}}
