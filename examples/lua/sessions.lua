-- Opens sessions and never closes them, then waits for a line of input.
sessions = {}

local function open_session(id)
  sessions[id] = { id = id, token = string.rep("x", 1000) .. id }
end

local function render(id)
  return { "page", id }
end

local requests = coroutine.wrap(function()
  for id = 1, math.huge do
    open_session(id)
    coroutine.yield(render(id))
  end
end)

for _ = 1, 5000 do
  requests()
end
collectgarbage()
print("ready")
io.flush()
io.read()
