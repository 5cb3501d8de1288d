name: base
version: 1.0.0
description: The agent loop, session stores, model adapters, and safe file and shell tools.
plugins:
  loop:
    description: Runs turns and steps, with the session log as its only state.
    entry: agent.loop:apply
    provides: {agents: {version: 1.0.0}}
    requires:
      sessions: {}
      prompt: {}
      tools: {}
      model: {live: true}
    config:
      type: object
      properties:
        max_steps: {type: integer, minimum: 1, default: 500, description: Steps allowed in one turn.}
        max_tokens_total: {type: [integer, "null"], minimum: 1, description: "No step starts once a turn and its subagents have used this many tokens, in and out."}
        max_seconds: {type: [number, "null"], exclusiveMinimum: 0, description: A turn and its subagents are stopped after this long.}

  sessions:
    description: Makes sessions live, writes them in batches, and resumes and forks them.
    entry: agent.sessions:apply
    provides: {sessions: {version: 1.0.0}}
    requires: {store: {}}
    config:
      type: object
      properties:
        batch_ms: {type: integer, minimum: 0, default: 200, description: How long an event may wait to be written.}
        preset: {type: string, x-group: true, description: The group whose rows a new session gets.}

  prompt:
    description: Assembles the system text from sections, and sends changing facts as messages.
    entry: agent.prompt:apply
    provides: {prompt: {version: 1.0.0}}

  prompt-section:
    description: Adds one section to the system text.
    entry: agent.prompt:section
    requires: {prompt: {}}
    model_reads: {config: [text, file]}
    config:
      type: object
      properties:
        text: {type: string, default: "", description: The section's text.}
        file: {type: string, description: "A file whose text follows, usually a `!path`."}
        order: {type: integer, default: 100, description: Lower comes first.}

  model:
    description: Chooses the provider and the model.
    entry: agent.model:apply
    provides: {model: {version: 1.0.0}}
    requires:
      adapter: {features: [{from_config: provider}]}
    config:
      type: object
      required: [provider, model]
      properties:
        provider: {type: string, description: A provider that an enabled adapter offers.}
        model: {type: string, minLength: 1, description: The provider's name for the model.}
        reasoning_effort: {type: string, description: "Such as off, low, high or max."}
        temperature: {type: number, minimum: 0}
        max_tokens: {type: integer, minimum: 1, description: The cap on one reply.}
        stop: {type: array, items: {type: string}}
        context_window: {type: integer, minimum: 1, description: Overrides the adapter's figure.}

  deepseek:
    description: DeepSeek chat completions.
    entry: adapters.deepseek:apply
    provides: {adapter: {version: 1.0.0, features: [deepseek]}}
    access: [network]
    credentials: [api_key]
    config:
      type: object
      properties:
        base_url: {type: string, default: https://api.deepseek.com}
        api_key: &api_key {type: [string, "null"], description: "An `!env` reference."}
        idle_seconds: &idle {type: number, exclusiveMinimum: 0, default: 300, description: The longest silence between two reads.}

  openai:
    description: OpenAI, or a server that speaks chat completions or the Responses API.
    entry: adapters.openai:apply
    provides: {adapter: {version: 1.0.0, features: [{from_config: provider}]}}
    access: [network]
    credentials: [api_key]
    config:
      type: object
      required: [base_url]
      properties:
        provider: {type: string, default: openai, description: The name by which the model row chooses this row.}
        dialect: {enum: [openai, gemini, vllm, ollama, llama.cpp, openrouter, generic], default: generic, description: Which server's differences to follow.}
        api: {enum: [chat, responses], description: "By default, `responses` at OpenAI's own address and `chat` at any other."}
        base_url: {type: string}
        api_key: *api_key
        idle_seconds: *idle
        cache: {type: boolean, description: "`false` stops asking OpenRouter to cache prompts for Claude."}
        headers: {type: object, additionalProperties: {type: string}, description: Extra HTTP headers.}
        extra_body: {type: object, additionalProperties: true, description: Extra request fields. They cannot replace logged ones.}

  anthropic:
    description: Anthropic Messages.
    entry: adapters.anthropic:apply
    provides: {adapter: {version: 1.0.0, features: [anthropic]}}
    access: [network]
    credentials: [api_key]
    config:
      type: object
      properties:
        base_url: {type: string, default: https://api.anthropic.com}
        api_key: *api_key
        idle_seconds: *idle
        cache: {type: boolean, default: true, description: Ask for prompt caching.}
        thinking_budget: {type: integer, minimum: 1024, description: "A fixed thinking budget, for models without adaptive thinking."}
        drop_stale_thinking: {type: boolean, default: true, description: "Let the provider drop thinking that compaction made stale. Turn it off for a gateway that refuses the beta."}

  scripted:
    description: An offline model that plays a script of replies.
    entry: agent.scripted:apply
    provides: {adapter: {version: 1.0.0, features: [scripted]}}
    config:
      type: object
      required: [replies]
      properties:
        replies:
          description: As `mock-llm` takes them.
          type: array
          items:
            type: object
            properties:
              text: {type: string}
              reasoning: {type: string}
              tool_calls:
                type: array
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, arguments: {type: [object, string]}}
              chunks: {type: integer, minimum: 1}
              repeat: {type: integer, minimum: 1}
              status: {type: integer}
              retry_after: {type: [integer, "null"]}
              fault: {enum: [null, cut, stall, bad_json, empty]}

  retry:
    description: Tries a failed model request again, and logs that it does.
    entry: adapters.retry:apply
    config:
      type: object
      properties:
        max_retries: {type: integer, minimum: 0, default: 5}
        initial_delay_ms: {type: integer, minimum: 0, default: 500}
        max_delay_ms: {type: integer, minimum: 0, default: 10000}
        max_retry_after_ms: {type: integer, minimum: 0, default: 60000, description: A longer Retry-After ends retrying.}

  compaction:
    description: Keeps a long session inside the context window, by pruning and then summarising.
    entry: context.compaction:apply
    provides: {compaction: {version: 1.0.0}}
    requires: {model: {live: true}}
    config:
      type: object
      properties:
        threshold: {type: number, exclusiveMinimum: 0, maximum: 1, default: 0.8, description: The share of the window at which it starts.}
        keep: {type: number, minimum: 0, exclusiveMaximum: 1, default: 0.16, description: The share of the window that stays verbatim.}
        prune_over: {type: integer, minimum: 1, default: 8192, description: Results with more characters are pruned.}
        prune_head: {type: integer, minimum: 0, default: 4096}
        prune_tail: {type: integer, minimum: 0, default: 1024}
        summary_tokens: {type: integer, minimum: 1, default: 8192}

  instructions:
    description: Sends AGENTS.md and CLAUDE.md files to the model.
    entry: context.instructions:apply
    reads: [instruction files in the workspace and the home]
    model_reads: {config: [global_file]}
    config:
      type: object
      properties:
        global_file: {type: string, description: The user's own instructions.}
        max_bytes: {type: integer, minimum: 1, default: 65536}

  jsonl-store:
    description: One file of JSON lines for each session, in checksummed zstd frames.
    entry: stores.jsonl:apply
    provides: {store: {version: 1.0.0}}
    config:
      type: object
      properties:
        root: {type: string, description: "The folder. By default, sessions/ in the home."}
        compress: {type: boolean, default: true}

  sqlite-store:
    description: All sessions in one SQLite file.
    entry: stores.sqlite:apply
    provides: {store: {version: 1.0.0}}
    config:
      type: object
      properties:
        path: {type: string, description: "The file. By default, sessions/sessions.db in the home."}

  tools:
    description: The tool registry, its pipeline and its scheduler.
    entry: pipeline.registry:apply
    provides: {tools: {version: 1.0.0}}
    requires: {approval: {optional: true, live: true}}
    config:
      type: object
      properties:
        max_parallel: {type: integer, minimum: 1, default: 10, description: Calls that may run at once.}

  spill:
    description: Saves an oversized tool result to a file, and shows the model its head and tail.
    entry: tools.spill:apply
    provides: {spill: {version: 1.0.0}}
    config:
      type: object
      properties:
        max_bytes: {type: integer, minimum: 1000, default: 50000}
        root: {type: string, description: "The folder. By default, spill/ in the home."}

  permissions:
    description: Gives each session a sandbox mode and an approval policy.
    entry: safety.permissions:apply
    provides: {permissions: {version: 1.0.0}}
    requires: {prompt: {}}
    guard: true
    widens: [preset]
    config:
      type: object
      properties:
        preset: {enum: [read-only, workspace-write, danger-full-access], default: workspace-write}

  approval:
    description: Asks before a call that the sandbox does not cover. It fails closed.
    entry: safety.approval:apply
    provides: {approval: {version: 1.0.0}}
    requires: {permissions: {}}
    guard: true
    widens: [allow]
    narrows: [ask, deny]
    tool_names: [allow, ask, deny]
    config:
      type: object
      properties:
        allow: {type: array, items: {type: string}, default: [], description: "Tools with outside access that need no approval. `*` is a wildcard."}
        ask: {type: array, items: {type: string}, default: [], description: Tools that always need approval.}
        deny: {type: array, items: {type: string}, default: [], description: Tools that never run.}

  sandbox:
    description: Confines what tools and their processes write, read and reach.
    entry: safety.sandbox:apply
    provides: {sandbox: {version: 1.0.0}}
    requires:
      permissions: {}
      approval: {optional: true, live: true}
      prompt: {optional: true}
    guard: true
    widens: [writable, network]
    narrows: [hidden]
    leaves_open: [files, {when_config: network}]
    confines_with: runner
    config:
      type: object
      properties:
        runner: {enum: [auto, bubblewrap, landlock, seatbelt], default: auto}
        writable: {type: array, items: {type: string}, default: [], description: More folders that workspace-write may change.}
        network: {type: boolean, default: true, description: "Whether commands may use the network, in any mode."}
        hidden:
          description: Files and folders that neither commands nor the file tools can read, in any mode. No wildcards or variables.
          type: array
          items:
            type: string
            pattern: '^(?!\$|~[^/])(?!.*(\$[A-Z{(]|\{.*,.*\}))[^*?\x00]+$'
            x-form: a path with no wildcard or variable
            description: One file or folder, such as `.env` or `~/.ssh`. For a variable, write `!env NAME`.
          default: []

  files:
    description: Remembers which version of each file a session has seen.
    entry: tools.files:apply
    provides: {files: {version: 1.0.0}}

  read:
    description: Reads a text file, with line numbers.
    entry: tools.read:apply
    requires: {tools: {}, files: {}}
    tools: [read]
    config:
      type: object
      properties:
        max_lines: {type: integer, minimum: 1, default: 2000}
        max_bytes: {type: integer, minimum: 1000, default: 50000}

  glob:
    description: Finds files by name.
    entry: tools.search:glob
    requires: {tools: {}}
    tools: [glob]
    config: &search
      type: object
      properties:
        max_results: {type: integer, minimum: 1, default: 250}
        timeout_seconds: {type: number, exclusiveMinimum: 0, default: 30}

  grep:
    description: Finds lines by regular expression.
    entry: tools.search:grep
    requires: {tools: {}}
    tools: [grep]
    config: *search

  write:
    description: Creates or overwrites a file.
    entry: tools.change:write
    requires: {tools: {}, files: {}, sandbox: {}}
    tools: [write]
    commands: false

  edit:
    description: Replaces text in a file.
    entry: tools.change:edit
    requires: {tools: {}, files: {}, sandbox: {}}
    tools: [edit]
    commands: false

  bash:
    description: Runs a shell command in the sandbox.
    entry: tools.bash:apply
    requires:
      tools: {}
      sandbox: {}
      spill: {optional: true}
      jobs: {optional: true}
    tools: [bash]
    commands: true
    config:
      type: object
      properties:
        timeout_ms: {type: integer, minimum: 1, default: 60000}
        max_timeout_ms: {type: integer, minimum: 1, default: 600000}
