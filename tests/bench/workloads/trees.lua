-- Builds and drops binary trees, then works on strings and closures.
local function tree(depth)
  if depth == 0 then return {} end
  return { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

local kept, nodes = tree(15), 0
for _ = 1, 150 do nodes = nodes + size(tree(12)) end

local words = {}
for number = 1, 400000 do
  local word = string.format("%d:%s", number, tostring(number * 7):reverse())
  words[number % 20000 + 1] = function() return word end
end
print(size(kept), nodes, words[1]())
