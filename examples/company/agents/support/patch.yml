- insert:
    - id: role
      name: base/prompt-section
      config: {text: You answer customers' questions.}
- {id: skills, append: {roots: [!path skills]}}
- {id: tool-write, disabled: true}
- {id: tool-edit, disabled: true}
