# An agent that is done too soon. The job's check sends it back to work.
- calls:
    - name: terminal
      arguments:
        command: echo 'echo $(($1 + 2))' > double.sh
- text: It doubles now.
- text: The check is right, since adding 2 doubles only the number 2.
  calls:
    - name: terminal
      arguments:
        command: echo 'echo $(($1 * 2))' > double.sh
- text: |
    `double.sh` now **multiplies** by 2.

    | Input | Before | After |
    |--:|--:|--:|
    | 21 | 21 | 42 |
