-- wrk's script. It sends the request in a file, with ######## in it replaced by a running number.
-- Arguments: the file, the first number, and how many numbers there are before they repeat.

---@param arguments string[]
function init(arguments)
  local template = assert(io.open(arguments[1], 'rb')):read('*a')
  local before, after = template:match('^(.-)########(.*)$')
  local number, numbers = tonumber(arguments[2]), tonumber(arguments[3])
  -- wrk formats its one request once, unless there is a global `request` to call each time.
  wrk.format = function() return template end
  request = before and function()
    -- A large prime step visits every number, in an order that no cache can follow.
    number = (number + 7919) % numbers
    return before .. string.format('%08d', number) .. after
  end
end

---@param summary { requests: integer, errors: table<string, integer> }
---@param latency { percentile: fun(self: any, percent: number): number }
function done(summary, latency)
  local errors = summary.errors
  local broken = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format('result %d %d %d %d', summary.requests, errors.status, broken, latency:percentile(99)))
end
