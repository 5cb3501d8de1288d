name: webtools
version: 1.0.0
description: Fetches pages from the web, and searches it.
plugins:
  tools:
    description: Offers `web_fetch`, and `web_search` if a row provides `search`.
    entry: tools:apply
    requires:
      tools: {}
      search: {optional: true}
    tools: [web_fetch, web_search]
    access: [network]
    widens: [allow_domains, allow_addresses]
    config:
      type: object
      properties:
        allow_domains:
          description: "Hosts that need no approval: `example.com`, its subdomains as `*.example.com`, or all as `*`."
          type: array
          items: {type: string, x-form: "a host, with no scheme, port or path", pattern: '^(\*|(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*|([0-9A-Fa-f]*:){2}[0-9A-Fa-f:.]*)$'}
          default: []
        allow_addresses:
          description: "Private or loopback addresses that `web_fetch` may reach, such as `10.1.0.0/16`."
          type: array
          items: {type: string, x-form: an IP address or a CIDR range, pattern: '^([0-9]{1,3}(\.[0-9]{1,3}){3}|([0-9A-Fa-f]*:){2}[0-9A-Fa-f:.]*)(/[0-9]{1,3})?$'}
          default: []
        max_bytes: {type: integer, minimum: 1, default: 2000000, description: "How much of a page is read, after decompression."}
        max_redirects: {type: integer, minimum: 0, default: 5}
        max_results: {type: integer, minimum: 1, default: 10, description: The most hits of one search.}
        timeout_seconds: {type: number, exclusiveMinimum: 0, default: 30, description: "The time for one call, redirects included."}

  searxng:
    description: Searches through a SearXNG instance that has the JSON format turned on.
    entry: searxng:apply
    provides: {search: {version: 1.0.0}}
    access: [network]
    config:
      type: object
      required: [url]
      properties:
        url: {type: string, pattern: "^https?://[^/\\s]", x-form: an http or https URL, description: The instance's base URL.}
        headers: {type: object, additionalProperties: {type: string}, default: {}, description: Extra HTTP headers.}
        language: {type: string, description: "Such as `en`. By default, the instance's own."}
