- insert:
    - {id: store, name: base/jsonl-store}
    - {id: sessions, name: base/sessions}
    - {id: loop, name: base/loop}
    - {id: prompt, name: base/prompt}
    - id: persona
      name: base/prompt-section
      config:
        order: 0
        text: >-
          You are a careful coding agent. Look before you change anything, use the tools to
          check your work, and finish with a short, plain answer.

    - id: model
      name: base/model
      config:
        provider: deepseek
        model: deepseek-flash
    - id: deepseek
      name: base/deepseek
      config:
        base_url: !env [DEEPSEEK_BASE_URL, https://api.deepseek.com]
        api_key: !env [DEEPSEEK_API_KEY, null]
    - id: anthropic
      name: base/anthropic
      config:
        base_url: !env [ANTHROPIC_BASE_URL, https://api.anthropic.com]
        api_key: !env [ANTHROPIC_API_KEY, null]
    - id: openai
      name: base/openai
      config:
        provider: openai
        dialect: openai
        base_url: !env [OPENAI_BASE_URL, https://api.openai.com/v1]
        api_key: !env [OPENAI_API_KEY, null]
    - id: gemini
      name: base/openai
      standby: true  # So that it changes no profile that was written without it.
      config:
        provider: gemini
        dialect: gemini
        base_url: !env [GEMINI_BASE_URL, https://generativelanguage.googleapis.com/v1beta/openai]
        api_key: !env [GEMINI_API_KEY, null]
    - id: openrouter
      name: base/openai
      config:
        provider: openrouter
        dialect: openrouter
        base_url: !env [OPENROUTER_BASE_URL, https://openrouter.ai/api/v1]
        api_key: !env [OPENROUTER_API_KEY, null]
    - id: ollama
      name: base/openai
      config:
        provider: ollama
        dialect: ollama
        base_url: !env [OLLAMA_BASE_URL, "http://127.0.0.1:11434/v1"]
    - id: vllm
      name: base/openai
      config:
        provider: vllm
        dialect: vllm
        base_url: !env [VLLM_BASE_URL, "http://127.0.0.1:8000/v1"]
        api_key: !env [VLLM_API_KEY, null]
    - id: llama-cpp
      name: base/openai
      config:
        provider: llama.cpp
        dialect: llama.cpp
        base_url: !env [LLAMA_CPP_BASE_URL, "http://127.0.0.1:8080/v1"]
        api_key: !env [LLAMA_CPP_API_KEY, null]
    - {id: retry, name: base/retry}

    - {id: compaction, name: base/compaction}
    - {id: instructions, name: base/instructions, config: {global_file: !home AGENTS.md}}

    - {id: permissions, name: base/permissions, config: {preset: workspace-write}}
    - {id: approval, name: base/approval}
    - {id: sandbox, name: base/sandbox}

    - {id: tools, name: base/tools}
    - {id: spill, name: base/spill}
    - {id: files, name: base/files}
    - {id: tool-read, name: base/read}
    - {id: tool-glob, name: base/glob}
    - {id: tool-grep, name: base/grep}
    - {id: tool-write, name: base/write}
    - {id: tool-edit, name: base/edit}
    - {id: tool-bash, name: base/bash}
