- id: store
  use: postgres/store
  config: {dsn: !env TACKROOM_POSTGRES_DSN}
