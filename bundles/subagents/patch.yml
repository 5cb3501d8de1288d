- insert:
    - {id: subagent-spawn, name: subagents/spawn}
    # In a scope of its own, so that only `bind` reaches it and a plain need has one provider.
    - id: subagent-providers
      group: true
      config:
        - {id: subagent-fork, name: subagents/fork}
    - {id: subagent, name: subagents/tool, bind: {subagent: subagent-spawn}}
