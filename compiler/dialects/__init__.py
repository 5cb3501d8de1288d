"""The kinds of profile, each behind one Protocol: tackroom's own, and DeepSeek Harness's."""
