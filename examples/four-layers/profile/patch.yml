- {id: tickets, merge: {limit: 5}}

# A scripted model, so that this example needs no key.
- insert:
    - id: scripted
      name: base/scripted
      config:
        replies:
          - tool_calls: [{name: tickets}]
          - text: "(scripted) The tool gave two tickets, because the last layer set its limit to 2."
- {id: model, merge: {provider: scripted, model: example}}
