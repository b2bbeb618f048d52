-- The twin of src/limit/algorithm, which explains the arithmetic: change both. batch.rs writes the input.
-- One run serves many calls in order. Each counter is read once and written once, always with an expiry.

local pack, read = struct.pack, struct.unpack
local floor, ceil, min, max, sub = math.floor, math.ceil, math.min, math.max, string.sub
local LEAKY_BUCKET, SLIDING_WINDOW, SLIDING_LOG = 2, 4, 5
local ADMIT, REFUND, SURCHARGE, RELEASE, EXEMPT, RESET, RENEW = 1, 2, 3, 4, 5, 7, 8
local UNSEEN, WITHIN, COUNTED, OVER = 0, 1, 2, 3
local SECOND, DAY, MAX_COUNT, MAX_DEBT, SLICES, ENTRY = 1e6, 864e8, 4294967295, 2 ^ 63, 64, 12

---@class Rule
---@field kind Kind
---@field algorithm integer
---@field shadow boolean
---@field months integer
---@field capacity number
---@field length number
---@field wait number
---@field ticks number in a microsecond
---@field token number ticks in a token
---@field start number of the last window that was asked for
---@field finish number

---@alias Bucket { expires: number, interval: number, spare: number }
---@alias Window { expires: number, last: number, current: number, previous: number }
---@alias Log { expires: number, total: number, last: number, amount: number, older: string, pruned: number }

---@class Kind
---@field load fun(value: string|false|nil, key: string?): table
---@field save? fun(counter: table): string
---@field wait fun(counter: table, rule: Rule, amount: number): number
---@field take fun(counter: table, rule: Rule, delay: number, amount: number): number
---@field give_back fun(counter: table, rule: Rule, stamp: number, amount: number)
---@field standing fun(counter: table, rule: Rule): number, number

-- A clock that the caller gives may stand still, so keys are then kept longer than it says.
local now, slack = read('<d', ARGV[1]), 3600 * SECOND
if now == 0 then
  local time = redis.call('TIME')
  now, slack = time[1] * SECOND + time[2], 0
end

---@param span number
local function milliseconds(span)
  return string.format('%d', ceil((span + slack) / 1000))
end

---@param moment number
local function expiry(moment)
  return ceil(moment / SECOND) * SECOND
end

---@param rule Rule
---@param turn number
---@param last number
local function wait_for(rule, turn, last)
  return turn - (rule.wait == 0 and last > now and last or now)
end

-- Each algorithm is made only when a rule asks for it: creating functions is much of a short run's time.

---@return Kind
local function buckets()
  ---@param bucket Bucket
  ---@param rule Rule
  local function debt_of(bucket, rule)
    local owed = bucket.expires - now
    if owed <= 0 then return 0 end
    if bucket.interval == rule.token / rule.ticks then return max(owed * rule.ticks - bucket.spare, 0) end
    return min(floor((owed - 1) / bucket.interval * rule.token), MAX_DEBT)
  end
  ---@param bucket Bucket
  ---@param rule Rule
  ---@param debt number
  local function owe(bucket, rule, debt)
    debt = min(debt, MAX_DEBT)
    local owed = ceil(debt / rule.ticks)
    bucket.expires, bucket.interval, bucket.spare = now + owed, rule.token / rule.ticks, owed * rule.ticks - debt
  end
  return {
    load = function(value)
      local expires, interval, spare = 0, 0, 0
      if value then expires, interval, spare = read('<ddd', value) end
      return { expires = expires, interval = interval, spare = spare, changed = false }
    end,
    save = function(bucket) return pack('<ddd', bucket.expires, bucket.interval, bucket.spare) end,
    wait = function(bucket, rule, amount)
      local room = rule.algorithm == LEAKY_BUCKET and 0 or (rule.capacity - amount) * rule.token
      local over = debt_of(bucket, rule) - room
      return over > 0 and ceil(over / rule.ticks) or 0
    end,
    take = function(bucket, rule, delay, amount)
      owe(bucket, rule, max(debt_of(bucket, rule), (delay - 1) * rule.ticks) + amount * rule.token)
      return bucket.expires
    end,
    give_back = function(bucket, rule, stamp, amount)
      local refund = min(amount * rule.token, max(stamp - now, 0) * rule.ticks)
      owe(bucket, rule, max(debt_of(bucket, rule) - refund, 0))
    end,
    standing = function(bucket, rule)
      local debt = debt_of(bucket, rule)
      local room = rule.algorithm == LEAKY_BUCKET and rule.wait * rule.ticks + rule.token or rule.capacity * rule.token
      return room > debt and min(floor((room - debt) / rule.token), rule.capacity) or 0, ceil(debt / rule.ticks)
    end,
  }
end

---@return Kind
local function windows()
  -- Months are counted from year zero. A year that starts in March has its leap day last.
  ---@param month number
  local function month_start(month)
    local year, since_march = floor((month - 2) / 12), (month - 2) % 12
    local leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
    return (year * 365 + leap_days + floor((153 * since_march + 2) / 5) - 719468) * DAY
  end
  ---@param rule Rule
  ---@param at number
  local function bounds(rule, at)
    if at >= rule.start and at < rule.finish then return rule.start, rule.finish end
    if rule.months == 0 then
      local start = at - math.fmod(at + (rule.length % (7 * DAY) == 0 and 3 * DAY or 0), rule.length)
      rule.start, rule.finish = start, start + rule.length
    else
      local month = 1970 * 12 + floor(at / DAY / 30.436875) + 1
      while month_start(month) > at do month = month - 1 end
      month = month - month % rule.months
      rule.start, rule.finish = month_start(month), month_start(month + rule.months)
    end
    return rule.start, rule.finish
  end
  ---@param window Window
  ---@param rule Rule
  ---@param at number
  local function view(window, rule, at)
    local start, finish = bounds(rule, at > window.last and at or window.last)
    if window.last >= start then return start, finish, window.current, window.previous end
    local follows = rule.algorithm == SLIDING_WINDOW and window.last >= bounds(rule, start - 1)
    return start, finish, 0, follows and window.current or 0
  end
  ---@param rule Rule
  ---@param finish number
  ---@param current number
  local function whole_at(rule, finish, current)
    if rule.algorithm == SLIDING_WINDOW and current > 0 then return select(2, bounds(rule, finish)) end
    return finish
  end
  return {
    load = function(value)
      local expires, last, current, previous = 0, 0, 0, 0
      if value then expires, last, current, previous = read('<ddI4I4', value) end
      return { expires = expires, last = last, current = current, previous = previous, changed = false }
    end,
    save = function(window) return pack('<ddI4I4', window.expires, window.last, window.current, window.previous) end,
    wait = function(window, rule, amount)
      local start, finish, current, previous = view(window, rule, now)
      if current + amount > rule.capacity then
        start, finish = bounds(rule, finish)
        current, previous = 0, rule.algorithm == SLIDING_WINDOW and current or 0
      end
      local room = rule.capacity - current - amount
      local turn = room >= previous and start or finish - floor(room * (finish - start) / previous)
      return wait_for(rule, max(turn, now, window.last), window.last)
    end,
    take = function(window, rule, delay, amount)
      local _, finish, current, previous = view(window, rule, now + delay)
      window.last, window.current, window.previous = max(now + delay, window.last), min(current + amount, MAX_COUNT), previous
      window.expires = expiry(whole_at(rule, finish, window.current))
      return window.last
    end,
    give_back = function(window, rule, stamp, amount)
      local start = bounds(rule, window.last)
      if stamp >= start then
        window.current = max(window.current - amount, 0)
      elseif stamp >= bounds(rule, start - 1) then
        window.previous = max(window.previous - amount, 0)
      end
    end,
    standing = function(window, rule)
      local start, finish, used, previous = view(window, rule, now)
      local whole = whole_at(rule, finish, used)
      if previous > 0 then used = used + ceil(previous * (finish - max(now, window.last)) / (finish - start)) end
      return max(rule.capacity - used, 0), used == 0 and 0 or whole - now
    end,
  }
end

-- A log stays packed, but for its newest entry (`last`, `amount`), which is all that a busy counter changes.
-- `amount` is zero when the log is empty.
---@return Kind
local function logs()
  ---@param log Log
  ---@param rule Rule
  local function prune(log, rule)
    local horizon = now - rule.length
    if log.pruned == horizon then return end
    local older, position = log.older, 1
    while position < #older do
      local at, amount = read('<dI4', older, position)
      if at > horizon then break end
      log.total, position = log.total - amount, position + ENTRY
    end
    if position > 1 then log.older = sub(older, position) end
    if log.last <= horizon then log.total, log.last, log.amount = 0, 0, 0 end
    log.pruned = horizon
  end
  ---@param log Log
  local function whole(log)
    return log.amount > 0 and log.older .. pack('<dI4', log.last, log.amount) or ''
  end
  ---@param log Log
  ---@param entries string
  local function split(log, entries)
    log.older, log.last, log.amount = sub(entries, 1, -ENTRY - 1), 0, 0
    if #entries > 0 then log.last, log.amount = read('<dI4', entries, #entries - ENTRY + 1) end
  end
  ---@param entries string
  ---@param slice number
  local function merge_neighbours(entries, slice)
    for position = #entries - 2 * ENTRY + 1, 1, -ENTRY do
      local at, amount, next_at, next_amount, after = read('<dI4dI4', entries, position)
      if floor(at / slice) == floor(next_at / slice) and amount + next_amount <= MAX_COUNT then
        return sub(entries, 1, position - 1) .. pack('<dI4', next_at, amount + next_amount) .. sub(entries, after)
      end
    end
    return entries
  end
  return {
    load = function(value)
      local expires, total, last, amount = 0, 0, 0, 0
      if value then expires, total, last, amount = read('<dddI4', value) end
      local older = value and sub(value, 29) or ''
      return { expires = expires, total = total, last = last, amount = amount, older = older, pruned = 0, changed = false }
    end,
    save = function(log) return pack('<dddI4', log.expires, log.total, log.last, log.amount) .. log.older end,
    wait = function(log, rule, amount)
      prune(log, rule)
      local turn, over = log.last > now and log.last or now, log.total + amount - rule.capacity
      if over > 0 then
        local entries, position, at = whole(log), 1, 0
        while over > 0 and position < #entries do
          local freed
          at, freed, position = read('<dI4', entries, position)
          over = over - freed
        end
        turn = max(turn, at + rule.length)
      end
      return wait_for(rule, turn, log.last)
    end,
    take = function(log, rule, delay, amount)
      prune(log, rule)
      amount = min(amount, MAX_COUNT)
      local at, slice, is_full = max(now + delay, log.last), ceil(rule.length / SLICES), #log.older >= (SLICES - 1) * ENTRY
      if is_full and floor(at / slice) == floor(log.last / slice) and log.amount + amount <= MAX_COUNT then
        log.last, log.amount = at, log.amount + amount
      elseif is_full then
        split(log, merge_neighbours(whole(log) .. pack('<dI4', at, amount), slice))
      else
        log.older, log.last, log.amount = whole(log), at, amount
      end
      log.total, log.expires = log.total + amount, expiry(at + rule.length)
      return at
    end,
    give_back = function(log, rule, stamp, amount)
      if stamp + rule.length <= now then return end
      prune(log, rule)
      if log.last >= stamp and log.amount > amount and (#log.older == 0 or read('<d', log.older, #log.older - ENTRY + 1) < stamp) then
        log.amount, log.total = log.amount - amount, log.total - amount
        return
      end
      local entries = whole(log)
      local position = #entries + 1
      while position > 1 and read('<d', entries, position - ENTRY) >= stamp do position = position - ENTRY end
      while amount > 0 and position < #entries do
        local at, held, after = read('<dI4', entries, position)
        local part = min(amount, held)
        entries = sub(entries, 1, position - 1) .. (held > part and pack('<dI4', at, held - part) or '') .. sub(entries, after)
        amount, log.total = amount - part, log.total - part
      end
      split(log, entries)
    end,
    standing = function(log, rule)
      prune(log, rule)
      return max(rule.capacity - log.total, 0), log.amount > 0 and log.last + rule.length - now or 0
    end,
  }
end

-- Slots are a sorted set of leases by deadline, so those of a dead node lapse. They are written as they change.
local lease, span
---@return Kind
local function slots()
  ---@param number number
  local function digits(number) return string.format('%.0f', number) end
  return {
    load = function(_, key)
      redis.call('ZREMRANGEBYSCORE', key, '-inf', digits(now))
      return { key = key, held = redis.call('ZCARD', key) }
    end,
    wait = function(set, rule) return set.held < rule.capacity and 0 or SECOND end,
    take = function(set)
      set.held = set.held + redis.call('ZADD', set.key, digits(now + span), lease)
      if redis.call('PTTL', set.key) < span / 1000 then redis.call('PEXPIRE', set.key, milliseconds(span)) end
      return now
    end,
    give_back = function(set) set.held = set.held - redis.call('ZREM', set.key, lease) end,
    standing = function(set, rule) return max(rule.capacity - set.held, 0), SECOND end,
  }
end

local rules, made = {}, {}
for position = 9, #ARGV[1], 43 do
  local algorithm, shadow, months, capacity, length, wait, ticks, token = read('<BBBddddd', ARGV[1], position)
  local make = algorithm <= LEAKY_BUCKET and buckets or algorithm <= SLIDING_WINDOW and windows
    or algorithm == SLIDING_LOG and logs or slots
  made[make] = made[make] or make()
  rules[#rules + 1] = {
    kind = made[make], algorithm = algorithm, shadow = shadow == 1, months = months, capacity = capacity,
    length = length, wait = wait, ticks = ticks, token = token, start = 0, finish = 0,
  }
end

local values, counters, kinds = redis.call('MGET', unpack(KEYS)), {}, {}

-- Every value starts with its expiry, which is exact where Redis's own is only a clean-up.
---@param key integer
local function live_value(key)
  local value = values[key]
  return value and read('<d', value) > now and value
end

-- A value that restore.lua has put a history in front of becomes whichever of the two has less left.
---@param key integer
---@param rule Rule
local function replay(key, rule)
  local kind, value, present = rule.kind, values[key], now
  local length, replayed = -read('<d', value), kind.load()
  for position = 9, length, 16 do
    local at, amount = read('<dd', value, position)
    now = min(at, present)
    if rule.algorithm <= LEAKY_BUCKET then amount = min(amount, (kind.standing(replayed, rule))) end
    kind.take(replayed, rule, 0, amount)
  end
  now, values[key] = present, #value > length and sub(value, length + 1)
  local in_use = kind.load(live_value(key))
  local counter = kind.standing(replayed, rule) < kind.standing(in_use, rule) and replayed or in_use
  counter.changed = true
  return counter
end

---@param key integer
---@param rule Rule
local function counter_at(key, rule)
  local value = live_value(key)
  local is_history = not value and values[key] and read('<d', values[key]) < 0
  local counter = is_history and replay(key, rule) or rule.kind.load(value, KEYS[key])
  counters[key], kinds[key] = counter, rule.kind
  return counter
end

---@param key integer
---@param value string
---@param expires number
local function store(key, value, expires)
  if expires > now then
    redis.call('SET', KEYS[key], value, 'PX', milliseconds(expires - now))
  else
    redis.call('DEL', KEYS[key])
  end
end

local input, position, output, outcomes = ARGV[2], 1, {}, 0
local rule_of, counter_of, amount_of, wait_of, status_of = {}, {}, {}, {}, {}
while position < #input do
  local action, count
  action, count, span, lease, position = read('<BHdc8', input, position)
  local admitted, delay = action == ADMIT, 0
  for index = 1, count do
    local rule, key, exemption, amount, stamp
    rule, key, exemption, amount, stamp, position = read('<HHHdd', input, position)
    rule = rules[rule]
    local kind, status, wait = rule.kind, WITHIN, 0
    local counter = counters[key] or counter_at(key, rule)
    if action == REFUND or action == RELEASE then
      if action == RELEASE or counter.expires > now then kind.give_back(counter, rule, stamp, amount) end
      counter.changed = true
    elseif action == SURCHARGE then
      kind.take(counter, rule, 0, amount)
      counter.changed = true
    elseif action == RENEW then
      local deadline = tonumber(redis.call('ZSCORE', KEYS[key], lease)) or 0
      if deadline < now + span then kind.take(counter, rule, 0, amount) end
    elseif action == EXEMPT then
      values[exemption] = pack('<dd', now + span, stamp)
      store(exemption, values[exemption], now + span)
    elseif action == RESET then
      values[key] = false
      store(key, '', 0)
      counter = counter_at(key, rule)
    elseif action == ADMIT and exemption > 0 and live_value(exemption) and read('<d', values[exemption], 9) == stamp then
      status = UNSEEN
    else
      local fits = amount <= rule.capacity
      wait = fits and kind.wait(counter, rule, amount) or rule.length
      if wait > 0 then
        if wait > rule.wait or not fits or not kind.save then status = OVER end
        if not rule.shadow then admitted, delay = admitted and status ~= OVER, max(delay, wait) end
      end
    end
    rule_of[index], counter_of[index], amount_of[index], wait_of[index], status_of[index] = rule, counter, amount, wait, status
  end
  for index = 1, count do
    local rule, counter, status, wait = rule_of[index], counter_of[index], status_of[index], wait_of[index]
    local stamp, remaining, reset = 0, 0, 0
    if admitted and status == WITHIN then
      stamp = rule.kind.take(counter, rule, rule.wait > 0 and max(delay, wait) or 0, amount_of[index])
      counter.changed, status = true, COUNTED
    end
    if status ~= UNSEEN then remaining, reset = rule.kind.standing(counter, rule) end
    outcomes = outcomes + 1
    output[outcomes] = pack('<Bdddd', status, wait, remaining, reset, stamp)
  end
end

for key, counter in pairs(counters) do
  if counter.changed and kinds[key].save then store(key, kinds[key].save(counter), counter.expires) end
end
return table.concat(output)
