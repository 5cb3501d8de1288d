- insert:
    - {id: presets, name: presets/chooser}

    - id: standard
      group: true
      config:
        - id: preset-standard
          name: presets/preset
          config:
            description: Every tool, called directly.
            hide: [run_code]

    - id: code
      group: true
      config:
        - id: preset-code
          name: presets/preset
          config:
            description: Every tool, called from Python programs.
        - {id: preset-code-mode, name: code/mode, config: {presentation: code}}

    - id: minimal
      group: true
      config:
        - id: preset-minimal
          name: presets/preset
          config:
            description: A shell and an editor.
            keep: [bash, read, write, edit]

- {id: sessions, merge: {preset: standard}}
