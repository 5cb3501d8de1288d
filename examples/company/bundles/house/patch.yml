- insert:
    - id: gateway
      name: base/openai
      config:
        provider: house
        base_url: https://llm.example.com/v1
        api_key: !env [HOUSE_API_KEY, null]
    - {id: redactor, name: house/redactor}
- {id: model, merge: {provider: house, model: house-small}}
- {id: deepseek, remove: true}
- {id: anthropic, remove: true}
- {id: openai, remove: true}
- {id: openrouter, remove: true}
- {id: ollama, remove: true}
- {id: vllm, remove: true}
- {id: llama-cpp, remove: true}
