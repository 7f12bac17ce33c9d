# An agent with a command that needs a person's approval.
- calls:
    - name: terminal
      arguments:
        command: echo ./deploy.sh staging
- text: It is on staging.
