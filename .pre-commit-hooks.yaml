- id: tackroom-lock-check
  name: tackroom lock --check
  description: Fails if a profile's lock is out of date. Name the profile with `args`, as [-p, DIR] or [--all].
  entry: tackroom lock --check
  language: python
  pass_filenames: false
  always_run: true
