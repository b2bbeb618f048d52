-- Puts a saved history in front of a counter's value. counters.lua replays it at the counter's next use.
--
-- KEYS[1]  the counter
-- ARGV[1]  the history: minus its own length in bytes, and then a time and an amount for each slice, all as doubles
-- ARGV[2]  how long the history matters, in milliseconds
-- ARGV[3]  the database's revision at the last reset of this counter that the node knows of
--
-- Returns 1, or 0 if the counter has been reset since then.

local key = KEYS[1]

-- This key is not declared, so reading it can fail while its cluster slot is moving. That counts as no reset.
local last_reset = tonumber(redis.pcall('GET', key .. ':reset')) or 0
if last_reset > tonumber(ARGV[3]) then return 0 end

local value = redis.call('GET', key) or ''
local first_number = #value > 0 and struct.unpack('<d', value) or 0
if first_number < 0 then
  -- An earlier history has not been replayed yet, and this one takes its place.
  value = string.sub(value, 1 - first_number)
end
local lifetime = math.max(tonumber(ARGV[2]) or 0, redis.call('PTTL', key))
redis.call('SET', key, ARGV[1] .. value, 'PX', string.format('%d', lifetime))
return 1
