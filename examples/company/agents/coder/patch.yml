- insert:
    - id: role
      name: base/prompt-section
      config: {text: You make small changes to our code.}
