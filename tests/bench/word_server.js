// Answers each line with its most frequent words, as JSON.
const net = require("net");

function countWords(line) {
  const counts = new Map();
  for (const word of line.split(/\s+/)) counts.set(word, (counts.get(word) ?? 0) + 1);
  return counts;
}

function answer(line) {
  return JSON.stringify([...countWords(line)].sort((a, b) => b[1] - a[1]).slice(0, 3)) + "\n";
}

net.createServer((socket) => {
  let unfinished = "";
  socket.on("error", () => socket.destroy());
  socket.on("data", (data) => {
    const lines = (unfinished + data).split("\n");
    unfinished = lines.pop();
    socket.write(lines.map(answer).join(""));
  });
}).listen(Number(process.argv[2]), "127.0.0.1");
process.on("SIGTERM", () => process.exit());
