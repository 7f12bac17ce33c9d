# Steps for the script provider, which stands in for a model. The tools and the
# shell that they use are real. `make demo` replays this file.
- text: I'll write the line first.
  calls:
    - name: write_file
      arguments:
        path: notes/herd.txt
        content: a drover moves sheep, and the sheep keep moving
    - name: terminal
      arguments:
        command: cd notes && export TOP=3
- text: Now to count. The shell has kept its folder and its variables.
  calls:
    - name: terminal
      arguments:
        command: tr -cs a-z '\n' < herd.txt | sort | uniq -c | sort -rn | head -n "$TOP"
- text: The most common word is "sheep".
