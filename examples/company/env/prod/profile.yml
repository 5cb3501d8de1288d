name: prod
abstract: true
