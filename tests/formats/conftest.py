# A release's samples hold the test of a scaffolded bundle, which is data here.
collect_ignore_glob = ["release-*"]
