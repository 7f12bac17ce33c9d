// The relay for a sandbox that has Node.js.
/** @type {Map<number, import("node:net").Socket>} */
const sockets = new Map();
let last = 0;
let unread = Buffer.alloc(0);

/** @param {number} id */
function send(id, data = Buffer.alloc(0)) {
  const header = Buffer.alloc(8);
  header.writeUInt32BE(id, 0);
  header.writeUInt32BE(data.length, 4);
  process.stdout.write(Buffer.concat([header, data]));
}

// biome-ignore lint/style/useNodejsImportProtocol: An old image has a Node.js without that prefix.
const server = require("net").createServer((socket) => {
  const id = ++last;
  sockets.set(id, socket.setNoDelay());
  send(id);
  socket.on("data", (data) => send(id, data));
  socket.on("error", () => {});
  socket.on("close", () => sockets.delete(id) && send(id));
});
server.listen(0, "127.0.0.1", () => process.stdout.write(`${/** @type {import("node:net").AddressInfo} */ (server.address()).port}\n`));

process.stdin.on("end", () => process.exit());
process.stdin.on("data", (data) => {
  unread = Buffer.concat([unread, data]);
  while (unread.length >= 8 && unread.length >= 8 + unread.readUInt32BE(4)) {
    const socket = sockets.get(unread.readUInt32BE(0));
    const end = 8 + unread.readUInt32BE(4);
    if (socket && end > 8) socket.write(unread.subarray(8, end));
    else if (socket) socket.end();
    unread = unread.subarray(end);
  }
});
