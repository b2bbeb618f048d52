-- wrk's script. It sends the request in a file, with each ######## replaced by a running number.
-- Arguments: the file, the first number, and how many numbers there are before they repeat.

---@type string, string?, integer, integer
local before, after, number, numbers

---@param arguments string[]
function init(arguments)
  local template = assert(io.open(arguments[1], 'rb')):read('*a')
  before, after = template:match('^(.-)########(.*)$')
  before, number, numbers = before or template, tonumber(arguments[2]), tonumber(arguments[3])
end

---@return string
function request()
  if not after then return before end
  -- A large prime step visits every number, in an order that no cache can follow.
  number = (number + 7919) % numbers
  return before .. string.format('%08d', number) .. after
end

---@param summary { requests: integer, errors: table<string, integer> }
---@param latency { percentile: fun(self: any, percent: number): number }
function done(summary, latency)
  local errors = summary.errors
  local broken = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format('result %d %d %d %d', summary.requests, errors.status, broken, latency:percentile(99)))
end
