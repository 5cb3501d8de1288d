- insert:
    - id: role
      name: base/prompt-section
      config: {text: You sort new bug reports by urgency.}
- {id: tool-write, disabled: true}
- {id: tool-edit, disabled: true}
