allow:
  plugins: ["base/*", "headless/*", "chat/*", "skills/*", "house/*"]
  sources: ["https://git.example.com/platform/*"]
require: [approval, permissions, sandbox, redactor]
seal: [persona, permissions, approval, sandbox, redactor, {row: gateway, except: [config.api_key]}]
equals: {model.config.provider: house}
one_of: {model.config.model: [house-small, house-large]}
deny: {tools: [bash], access: [network, process], except: [gateway]}
never_accept: [LOOSENED_GUARD]
