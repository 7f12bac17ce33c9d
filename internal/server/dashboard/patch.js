// Reads a patch that git has written.

/**
 * @typedef {{kind: "hunk" | "added" | "removed" | "same" | "note", text: string, old?: number, new?: number}} Line
 * @typedef {{name: string, note: string, added: number, removed: number, lines: Line[], cut?: boolean}} FileChange
 */

/** Later lines of a file are only counted, so that one huge file leaves room for the others. */
export const MOST_LINES = 5000;

/** @type {Record<string, string>} */
const ESCAPES = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Undoes the quoting of a name with odd bytes in it, which git writes in octal. @param {string} name */
function unquote(name) {
  if (!name.startsWith('"')) return name.replace(/\t$/, "");
  const bytes = name.slice(1, name.lastIndexOf('"')).replace(/\\([0-7]{3}|.)/g, (_, code) =>
    code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code));
  return new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
}

/** @param {FileChange} file @param {string} line One that comes before the file's first hunk. */
function readHeader(file, line) {
  const [, kind, rest] = line.match(/^(new file|deleted file|new mode|rename from|rename to|GIT binary) (.*)/) ?? [];
  const note = (/** @type {string} */ text) => {
    file.note = [file.note, text].filter(Boolean).join(", ");
  };
  if (kind === "rename to") file.name = unquote(rest);
  else if (kind === "rename from") note(`was ${unquote(rest)}`);
  else if (kind === "new mode") note(rest.endsWith("755") ? "now executable" : "no longer executable");
  else if (kind) note(kind.replace(/ file|GIT /, ""));
}

/** @param {FileChange} file @param {Line} line */
function addLine(file, line) {
  if (file.lines.length < MOST_LINES) file.lines.push(line);
  else file.cut = true;
}

/** @param {string} patch @returns {FileChange[]} */
export function parsePatch(patch) {
  /** @type {FileChange[]} */
  const files = [];
  let [before, after] = [0, 0];
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    const file = files.at(-1);
    const hunk = line.startsWith("@@") && line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (line.startsWith("diff --git ")) {
      // The header has the same name twice, unless the file was renamed, and then a later line gives it.
      const names = line.slice("diff --git ".length);
      files.push({ name: unquote(names.slice(0, (names.length - 1) / 2)).slice(2), note: "", added: 0, removed: 0, lines: [] });
    } else if (file && hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      addLine(file, { kind: "hunk", text: line });
    } else if (file?.lines.length === 0) {
      readHeader(file, line);
    } else if (file && line.startsWith("+")) {
      file.added++;
      addLine(file, { kind: "added", text: line, new: after++ });
    } else if (file && line.startsWith("-")) {
      file.removed++;
      addLine(file, { kind: "removed", text: line, old: before++ });
    } else if (file) {
      addLine(file, line.startsWith("\\") ? { kind: "note", text: line } : { kind: "same", text: line, old: before++, new: after++ });
    }
  }
  return files;
}
