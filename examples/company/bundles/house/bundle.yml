name: house
version: 1.0.0
description: The company's model gateway, and its guard for customer numbers.
plugins:
  redactor:
    description: Masks customer numbers in what tools return.
    entry: redactor:apply
    guard: true
    config:
      type: object
      additionalProperties: false
      properties:
        pattern: {type: string, default: 'CUST-\d{6}'}
