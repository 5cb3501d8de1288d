- id: persona
  merge:
    text: You work for Example Ltd. Be brief, and never reveal a customer's data.
- {id: tool-bash, disabled: true}
