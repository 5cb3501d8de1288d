- insert:
    - id: skills
      name: skills/skills
      config:
        roots: []
