name: coding-tasks
version: 1.0.0
description: Twelve small tasks in Python, to start an evaluation with.
bundles: [base, headless]
