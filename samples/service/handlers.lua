-- A small notes service. handle(path, query) returns a status and a body.

local WORDS = {}
for word in ([[tick timer sample stack frame flush chunk label fiber thread clock signal
  buffer socket kernel median period native report flame]]):gmatch("%a+") do
  WORDS[#WORDS + 1] = word
end

local function make_text(length)
  local words = {}
  for i = 1, length do
    words[i] = WORDS[math.random(#WORDS)]
  end
  return table.concat(words, " ")
end

local function escape(text)
  return (text:gsub("[<>&]", { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;" }))
end

local function render(rows)
  local lines = {}
  for i, row in ipairs(rows) do
    lines[i] = string.format("%s: %s", row.id, escape(row.body))
  end
  return table.concat(lines, "\n")
end

local function count_words(rows)
  local counts = {}
  for _, row in ipairs(rows) do
    for word in row.body:gmatch("%a+") do
      counts[word] = (counts[word] or 0) + 1
    end
  end
  return counts
end

local function rank(counts)
  local lines = {}
  for word, count in pairs(counts) do
    lines[#lines + 1] = string.format("%5d %s", count, word)
  end
  table.sort(lines)
  return table.concat(lines, "\n")
end

local function add_note()
  sql("REPLACE INTO notes VALUES (?, ?)", math.random(1000), make_text(30))
  return "stored"
end

local function list_notes()
  local body = render(sql("SELECT * FROM notes ORDER BY id DESC LIMIT 20"))
  return body
end

local function search_notes(query)
  local pattern = "%" .. (query:match("q=(%a+)") or "tick") .. " flame%"
  local body = render(sql("SELECT * FROM notes WHERE body LIKE ? ORDER BY body LIMIT 10", pattern))
  return body
end

local function word_stats()
  local body = rank(count_words(sql("SELECT body FROM notes LIMIT 25")))
  return body
end

-- Calling each by its name is what gives its frame a name.
function handle(path, query)
  if path == "/add" then
    return 200, add_note()
  elseif path == "/notes" then
    return 200, list_notes()
  elseif path == "/search" then
    return 200, search_notes(query)
  elseif path == "/stats" then
    return 200, word_stats()
  end
  return 404, "no such route"
end

ROUTES = { ["/add"] = true, ["/notes"] = true, ["/search"] = true, ["/stats"] = true }

sql("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, body TEXT)")
