name: staging
abstract: true
