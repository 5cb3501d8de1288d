# A profile inserts one row for each server:
#
# - insert:
#     - {id: notes, name: mcp/stdio, config: {command: notes-server}}
#     - {id: tickets, name: mcp/http, config: {url: !env TICKETS_MCP_URL}}
