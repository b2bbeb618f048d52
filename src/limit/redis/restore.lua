-- Puts each saved history in front of its counter, for counters.lua to replay when a call brings the rule.
-- ARGV holds a lifetime in milliseconds and a history for each key. A history starts with minus its own length.
for index, key in ipairs(KEYS) do
  local value = redis.call('GET', key) or ''
  local first = #value > 0 and struct.unpack('<d', value) or 0
  if first < 0 then value = string.sub(value, 1 - first) end
  local lifetime = math.max(tonumber(ARGV[2 * index - 1]) or 0, redis.call('PTTL', key))
  redis.call('SET', key, ARGV[2 * index] .. value, 'PX', string.format('%d', lifetime))
end
return #KEYS
