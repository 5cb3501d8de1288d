name: dev
abstract: true
