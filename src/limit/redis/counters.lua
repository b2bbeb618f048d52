-- Reads, decides on and writes the counters of many calls, in order. Each counter is read once and written once, always
-- with an expiry.
--
-- The algorithms are the twins of those in src/limit/algorithm, which explains the arithmetic: change both.
-- batch.rs writes the input and reads the output. Both are packed little-endian, and times are in microseconds.
--
-- KEYS     the counters and login exemptions, which the input names by their numbers
-- ARGV[1]  the time, or 0 to use Redis's clock, and then the rules
-- ARGV[2]  the calls: for each, its action and then its charges
-- ARGV[3]  for each key, the last digits of two keys that an earlier release may have used for it, or spaces
--
-- Returns the time, and then an outcome for each charge.

local RULE = '<BBBBddddd' -- algorithm, is shadow, months, has starts, capacity, period, wait, ticks a microsecond, ticks a token
local STARTS = '<dddd' -- after a rule that has them: the starts of the last window, this one, and the next two
local CALL = '<BHdc8' -- action, number of charges, lifetime of a lease or an exemption, lease
local CHARGE = '<HHHddI4B' -- rule, counter, exemption, amount, stamp, least that is in use, whether the counter must exist
local OUTCOME = '<Bdddd' -- status, wait, remaining, time until whole, stamp

local LEAKY_BUCKET, SLIDING_WINDOW, SLIDING_LOG, CONCURRENT = 2, 4, 5, 6
local ADMIT, REFUND, SURCHARGE, RELEASE, EXEMPT, PEEK, RESET, RENEW, FIND_EXEMPTION, PROBE = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
local UNSEEN, WITHIN, COUNTED, OVER, BEHIND, MISSING = 0, 1, 2, 3, 4, 5

local SECOND = 1e6
local MINUTE = 60 * SECOND
local HOUR = 60 * MINUTE
local DAY = 24 * HOUR
local MAX_COUNT = 4294967295
local TAIL_DIGITS = 28

local pack, read = struct.pack, struct.unpack
local floor, ceil, min, max, sub = math.floor, math.ceil, math.min, math.max, string.sub

---@class Rule
---@field kind Kind
---@field algorithm integer
---@field shadow boolean
---@field months integer the period in calendar months, or 0
---@field capacity number
---@field length number of the period
---@field wait number the longest that a call may queue
---@field ticks number in a microsecond
---@field token number ticks in a token
---@field starts number[]? of the windows around now, for a calendar other than UTC
---@field start number of the last window that was asked for
---@field finish number of that window

---@alias Bucket { expires: number, interval: number, spare: number, last: number }
---@alias Window { expires: number, last: number, current: number, previous: number }
---@alias Log { expires: number, total: number, last: number, amount: number, older: string, pruned: number }

---The functions of one family of algorithms.
---@class Kind
---@field load fun(value: string|false|nil, key: string?): table
---@field save? fun(counter: table): string
---@field has_period? fun(counter: table, rule: Rule): boolean whether it was written under the rule's period
---@field wait fun(counter: table, rule: Rule, amount: number): number
---@field take fun(counter: table, rule: Rule, delay: number, amount: number): number
---@field give_back fun(counter: table, rule: Rule, stamp: number, amount: number)
---@field standing fun(counter: table, rule: Rule): number, number

-- Time ----------------------------------------------------------------------------------------------------------------

local now = read('<d', ARGV[1])
-- A clock that the caller gives may stand still, so keys are then kept longer than it says.
local extra_lifetime = HOUR
if now == 0 then
  local time = redis.call('TIME')
  now = time[1] * SECOND + time[2]
  extra_lifetime = 0
end

---@param span number
local function milliseconds(span)
  return string.format('%d', ceil((span + extra_lifetime) / 1000))
end

---@param moment number
local function next_whole_second(moment)
  return ceil(moment / SECOND) * SECOND
end

---The wait for a turn at `turn`, when the last call was counted at `last`.
---@param rule Rule
---@param turn number
---@param last number
local function wait_for(rule, turn, last)
  if rule.wait == 0 and last > now then return turn - last end
  return turn - now
end

-- Algorithms. Each is made only when a rule asks for it, because creating functions is much of a short run's time. ----

---@return Kind
local function buckets()
  local MAX_DEBT = 2 ^ 63
  local kind = {}

  ---The ticks that the bucket is short of being full.
  ---@param bucket Bucket
  ---@param rule Rule
  local function debt_of(bucket, rule)
    local time_owed = bucket.expires - now
    if time_owed <= 0 then return 0 end
    if bucket.interval == rule.token / rule.ticks then return max(time_owed * rule.ticks - bucket.spare, 0) end
    -- The rate has changed since the bucket was written.
    return min(floor((time_owed - 1) / bucket.interval * rule.token), MAX_DEBT)
  end

  ---@param bucket Bucket
  ---@param rule Rule
  ---@param debt number
  local function owe(bucket, rule, debt)
    debt = min(debt, MAX_DEBT)
    local time_owed = ceil(debt / rule.ticks)
    bucket.expires = now + time_owed
    bucket.interval = rule.token / rule.ticks
    bucket.spare = time_owed * rule.ticks - debt
  end

  function kind.load(value)
    local expires, interval, spare, last = 0, 0, 0, 0
    if value then expires, interval, spare = read('<ddd', value) end
    -- The first releases did not store when a bucket was written.
    if value and #value > 24 then last = read('<d', value, 25) end
    return { expires = expires, interval = interval, spare = spare, last = last, changed = false }
  end

  function kind.save(bucket)
    return pack('<dddd', bucket.expires, bucket.interval, bucket.spare, now)
  end

  function kind.wait(bucket, rule, amount)
    local room = rule.algorithm == LEAKY_BUCKET and 0 or (rule.capacity - amount) * rule.token
    local excess = debt_of(bucket, rule) - room
    return excess > 0 and ceil(excess / rule.ticks) or 0
  end

  function kind.take(bucket, rule, delay, amount)
    local debt = max(debt_of(bucket, rule), (delay - 1) * rule.ticks)
    owe(bucket, rule, debt + amount * rule.token)
    return bucket.expires
  end

  function kind.give_back(bucket, rule, stamp, amount)
    local refund = min(amount * rule.token, max(stamp - now, 0) * rule.ticks)
    owe(bucket, rule, max(debt_of(bucket, rule) - refund, 0))
  end

  function kind.standing(bucket, rule)
    local debt = debt_of(bucket, rule)
    local room = rule.algorithm == LEAKY_BUCKET and rule.wait * rule.ticks + rule.token or rule.capacity * rule.token
    local remaining = room > debt and min(floor((room - debt) / rule.token), rule.capacity) or 0
    return remaining, ceil(debt / rule.ticks)
  end

  return kind
end

---@return Kind
local function windows()
  local kind = {}

  ---Months are counted from year zero. The sum uses years that start in March, so that a leap day comes last.
  ---@param month number
  local function month_start(month)
    local year = floor((month - 2) / 12)
    local since_march = (month - 2) % 12
    local leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
    return (year * 365 + leap_days + floor((153 * since_march + 2) / 5) - 719468) * DAY
  end

  ---The start and the end of the window that holds `at`. The rule remembers the last answer.
  ---@param rule Rule
  ---@param at number
  local function bounds(rule, at)
    if at >= rule.start and at < rule.finish then return rule.start, rule.finish end
    local starts = rule.starts
    if starts and at >= starts[1] and at < starts[4] then
      local index = at < starts[2] and 1 or at < starts[3] and 2 or 3
      rule.start, rule.finish = starts[index], starts[index + 1]
    elseif starts then
      -- Only an old counter or a wrong clock is this far off, so any window that overlaps none of the others will do.
      local edge = at < starts[1] and starts[1] or starts[4]
      rule.start = edge + floor((at - edge) / rule.length) * rule.length
      rule.finish = rule.start + rule.length
    elseif rule.months == 0 then
      -- Weeks start on Monday, and the epoch was a Thursday.
      local shift = rule.length % (7 * DAY) == 0 and 3 * DAY or 0
      rule.start = at - math.fmod(at + shift, rule.length)
      rule.finish = rule.start + rule.length
    else
      local month = 1970 * 12 + floor(at / DAY / 30.436875) + 1
      while month_start(month) > at do month = month - 1 end
      month = month - month % rule.months
      rule.start = month_start(month)
      rule.finish = month_start(month + rule.months)
    end
    return rule.start, rule.finish
  end

  ---The bounds of the window that holds `at`, its count, and the count of the window before it.
  ---@param window Window
  ---@param rule Rule
  ---@param at number
  local function view(window, rule, at)
    local start, finish = bounds(rule, at > window.last and at or window.last)
    if window.last >= start then return start, finish, window.current, window.previous end
    local is_next = rule.algorithm == SLIDING_WINDOW and window.last >= bounds(rule, start - 1)
    return start, finish, 0, is_next and window.current or 0
  end

  ---@param rule Rule
  ---@param finish number
  ---@param current number
  local function whole_at(rule, finish, current)
    if rule.algorithm == SLIDING_WINDOW and current > 0 then return select(2, bounds(rule, finish)) end
    return finish
  end

  function kind.load(value)
    local expires, last, current, previous = 0, 0, 0, 0
    if value then expires, last, current, previous = read('<ddI4I4', value) end
    return { expires = expires, last = last, current = current, previous = previous, changed = false }
  end

  function kind.save(window)
    return pack('<ddI4I4', window.expires, window.last, window.current, window.previous)
  end

  function kind.has_period(window, rule)
    local _, finish = bounds(rule, window.last)
    return window.expires == next_whole_second(whole_at(rule, finish, 1))
  end

  function kind.wait(window, rule, amount)
    local start, finish, current, previous = view(window, rule, now)
    if current + amount > rule.capacity then
      start, finish = bounds(rule, finish)
      previous = rule.algorithm == SLIDING_WINDOW and current or 0
      current = 0
    end
    local room = rule.capacity - current - amount
    local turn = room >= previous and start or finish - floor(room * (finish - start) / previous)
    return wait_for(rule, max(turn, now, window.last), window.last)
  end

  function kind.take(window, rule, delay, amount)
    local _, finish, current, previous = view(window, rule, now + delay)
    window.last = max(now + delay, window.last)
    window.current = min(current + amount, MAX_COUNT)
    window.previous = previous
    window.expires = next_whole_second(whole_at(rule, finish, window.current))
    return window.last
  end

  function kind.give_back(window, rule, stamp, amount)
    local start = bounds(rule, window.last)
    if stamp >= start then
      window.current = max(window.current - amount, 0)
    elseif stamp >= bounds(rule, start - 1) then
      window.previous = max(window.previous - amount, 0)
    end
  end

  function kind.standing(window, rule)
    local start, finish, used, previous = view(window, rule, now)
    local whole = whole_at(rule, finish, used)
    if previous > 0 then used = used + ceil(previous * (finish - max(now, window.last)) / (finish - start)) end
    return max(rule.capacity - used, 0), used == 0 and 0 or whole - now
  end

  return kind
end

---A log's older entries stay packed, in `older`. Its newest entry, which is all that a busy counter changes, is unpacked
---in `last` and `amount`. `amount` is zero when the log is empty.
---@return Kind
local function logs()
  local SLICES = 64
  local ENTRY, ENTRY_BYTES = '<dI4', 12 -- time, amount
  local HEAD, HEAD_BYTES = '<dddI4', 28 -- expiry, total, and the newest entry
  local kind = {}

  ---Drops the entries that have left the window.
  ---@param log Log
  ---@param rule Rule
  local function prune(log, rule)
    local horizon = now - rule.length
    if log.pruned == horizon then return end
    local older = log.older
    local position = 1
    while position < #older do
      local at, amount = read(ENTRY, older, position)
      if at > horizon then break end
      log.total = log.total - amount
      position = position + ENTRY_BYTES
    end
    if position > 1 then log.older = sub(older, position) end
    if log.last <= horizon then log.total, log.last, log.amount = 0, 0, 0 end
    log.pruned = horizon
  end

  ---@param log Log
  local function all_entries(log)
    return log.amount > 0 and log.older .. pack(ENTRY, log.last, log.amount) or ''
  end

  ---@param log Log
  ---@param entries string
  local function set_entries(log, entries)
    log.older = sub(entries, 1, -ENTRY_BYTES - 1)
    log.last, log.amount = 0, 0
    if #entries > 0 then log.last, log.amount = read(ENTRY, entries, #entries - ENTRY_BYTES + 1) end
  end

  ---Merges the newest two entries that lie in one slice of the window into the later of them.
  ---@param entries string
  ---@param slice number
  local function merge_neighbours(entries, slice)
    for position = #entries - 2 * ENTRY_BYTES + 1, 1, -ENTRY_BYTES do
      local at, amount, next_at, next_amount, after = read('<dI4dI4', entries, position)
      if floor(at / slice) == floor(next_at / slice) and amount + next_amount <= MAX_COUNT then
        return sub(entries, 1, position - 1) .. pack(ENTRY, next_at, amount + next_amount) .. sub(entries, after)
      end
    end
    return entries
  end

  function kind.load(value)
    local expires, total, last, amount = 0, 0, 0, 0
    if value then expires, total, last, amount = read(HEAD, value) end
    local older = value and sub(value, HEAD_BYTES + 1) or ''
    return { expires = expires, total = total, last = last, amount = amount, older = older, pruned = 0, changed = false }
  end

  function kind.save(log)
    return pack(HEAD, log.expires, log.total, log.last, log.amount) .. log.older
  end

  -- A refund can remove the entry that set the expiry, so the period is known only to within a factor of two.
  function kind.has_period(log, rule)
    local lifetime = log.expires - log.last
    return lifetime >= rule.length and lifetime <= 2 * rule.length + SECOND
  end

  function kind.wait(log, rule, amount)
    prune(log, rule)
    local turn = log.last > now and log.last or now
    local excess = log.total + amount - rule.capacity
    if excess > 0 then
      local entries = all_entries(log)
      local position = 1
      local at = 0
      while excess > 0 and position < #entries do
        local freed
        at, freed, position = read(ENTRY, entries, position)
        excess = excess - freed
      end
      turn = max(turn, at + rule.length)
    end
    return wait_for(rule, turn, log.last)
  end

  function kind.take(log, rule, delay, amount)
    prune(log, rule)
    amount = min(amount, MAX_COUNT)
    local at = max(now + delay, log.last)
    local slice = ceil(rule.length / SLICES)
    local is_full = #log.older >= (SLICES - 1) * ENTRY_BYTES
    if is_full and floor(at / slice) == floor(log.last / slice) and log.amount + amount <= MAX_COUNT then
      log.last, log.amount = at, log.amount + amount
    elseif is_full then
      set_entries(log, merge_neighbours(all_entries(log) .. pack(ENTRY, at, amount), slice))
    else
      log.older = all_entries(log)
      log.last, log.amount = at, amount
    end
    log.total = log.total + amount
    log.expires = next_whole_second(at + rule.length)
    return at
  end

  -- Merging moves an amount later, so it lies in the first entries at or after its stamp.
  function kind.give_back(log, rule, stamp, amount)
    if stamp + rule.length <= now then return end
    prune(log, rule)
    local older_end = #log.older - ENTRY_BYTES + 1
    local is_in_newest = log.last >= stamp and (older_end < 1 or read('<d', log.older, older_end) < stamp)
    if is_in_newest and log.amount > amount then
      log.amount = log.amount - amount
      log.total = log.total - amount
      return
    end
    local entries = all_entries(log)
    local position = #entries + 1
    while position > 1 and read('<d', entries, position - ENTRY_BYTES) >= stamp do position = position - ENTRY_BYTES end
    while amount > 0 and position < #entries do
      local at, held, after = read(ENTRY, entries, position)
      local part = min(amount, held)
      local what_is_left = held > part and pack(ENTRY, at, held - part) or ''
      entries = sub(entries, 1, position - 1) .. what_is_left .. sub(entries, after)
      amount = amount - part
      log.total = log.total - part
    end
    set_entries(log, entries)
  end

  function kind.standing(log, rule)
    prune(log, rule)
    return max(rule.capacity - log.total, 0), log.amount > 0 and log.last + rule.length - now or 0
  end

  return kind
end

-- The lease of the call that is being served, and the lifetime of that lease or of its exemption.
local lease, lifetime

---The slots of a `concurrent` limit are a sorted set of leases by deadline, so those of a dead node lapse. They are
---written as they change. The set is never emptied here: while its cluster slot moves, a key that is gone cannot be read.
---@return Kind
local function slots()
  local kind = {}

  ---@param number number
  local function digits(number) return string.format('%.0f', number) end

  ---@param key string
  local function count_held(key) return redis.call('ZCOUNT', key, '(' .. digits(now), '+inf') end

  function kind.load(_, key)
    return { key = key, held = count_held(key) }
  end

  function kind.wait(set, rule)
    return set.held < rule.capacity and 0 or SECOND
  end

  function kind.take(set)
    set.held = set.held + redis.call('ZADD', set.key, digits(now + lifetime), lease)
    redis.call('ZREMRANGEBYSCORE', set.key, '-inf', digits(now))
    if redis.call('PTTL', set.key) < lifetime / 1000 then redis.call('PEXPIRE', set.key, milliseconds(lifetime)) end
    return now
  end

  function kind.give_back(set)
    redis.call('ZADD', set.key, 'XX', 0, lease)
    set.held = count_held(set.key)
  end

  function kind.standing(set, rule)
    return max(rule.capacity - set.held, 0), SECOND
  end

  return kind
end

-- Rules ---------------------------------------------------------------------------------------------------------------

---@type Rule[]
local rules = {}
do
  local made = {}
  local position = 9
  while position < #ARGV[1] do
    local algorithm, shadow, months, has_starts, capacity, length, wait, ticks, token
    algorithm, shadow, months, has_starts, capacity, length, wait, ticks, token, position = read(RULE, ARGV[1], position)
    local starts
    if has_starts == 1 then
      starts = { read(STARTS, ARGV[1], position) }
      position = table.remove(starts)
    end
    local make = slots
    if algorithm <= LEAKY_BUCKET then
      make = buckets
    elseif algorithm <= SLIDING_WINDOW then
      make = windows
    elseif algorithm == SLIDING_LOG then
      make = logs
    end
    made[make] = made[make] or make()
    rules[#rules + 1] = {
      kind = made[make], algorithm = algorithm, shadow = shadow == 1, months = months, capacity = capacity,
      length = length, wait = wait, ticks = ticks, token = token, starts = starts, start = 0, finish = 0,
    }
  end
end

-- Reading and writing counters ----------------------------------------------------------------------------------------

-- All by the number of their key: what Redis holds, the counters that have been loaded from that, and their kinds.
local values = redis.call('MGET', unpack(KEYS))
local counters = {}
local kinds = {}

---A value starts with its expiry, which is exact where Redis's own is only a clean-up.
---@param value string|false
local function if_live(value)
  return value and value ~= '' and read('<d', value) > now and value
end

---@param rule Rule
---@param one table
---@param other table
local function with_less_left(rule, one, other)
  return rule.kind.standing(one, rule) < rule.kind.standing(other, rule) and one or other
end

---A counter that was written later than queueing can explain dates from before Redis's clock was corrected. It is dropped,
---or it would lock its caller out until that time came.
---@param value string|false
---@param rule Rule
local function load_state(value, rule)
  local counter = rule.kind.load(value)
  local latest = now + (rule.wait > 0 and HOUR or 0) + MINUTE
  return counter.last > latest and rule.kind.load() or counter
end

---restore.lua may have put a history in front of a value. The counter is then the replayed history or the rest of the
---value, whichever has less left.
---@param value string
---@param rule Rule
local function load_value(value, rule)
  local kind = rule.kind
  local first_number = read('<d', value)
  if first_number >= 0 then return load_state(first_number > now and value, rule) end
  local history_bytes = -first_number
  local replayed = kind.load()
  local present = now
  for position = 9, history_bytes, 16 do
    local at, amount = read('<dd', value, position)
    now = min(at, present)
    -- A bucket refilled between the calls of one slice, so together they can only have emptied it.
    if rule.algorithm <= LEAKY_BUCKET then amount = min(amount, (kind.standing(replayed, rule))) end
    kind.take(replayed, rule, 0, amount)
  end
  now = present
  local counter = with_less_left(rule, replayed, load_state(if_live(sub(value, history_bytes + 1)), rule))
  counter.changed = true
  return counter
end

---A counter that Redis does not have starts from what an earlier release stored for the same period under another key,
---unless the counter has been reset since. Those keys are not declared, so reading them can fail while their cluster slot
---is moving.
---@param key integer
---@param rule Rule
local function load_former(key, rule)
  local counter = rule.kind.load()
  local first_tail = (key - 1) * 2 * TAIL_DIGITS + 1
  for position = first_tail, min(first_tail + TAIL_DIGITS, #ARGV[3]), TAIL_DIGITS do
    local tail = sub(ARGV[3], position, position + TAIL_DIGITS - 1)
    local value = sub(tail, 1, 1) ~= ' ' and redis.pcall('GET', sub(KEYS[key], 1, -TAIL_DIGITS - 1) .. tail)
    if type(value) == 'string' and type(redis.pcall('GET', KEYS[key] .. ':reset')) ~= 'string' then
      local former = load_value(value, rule)
      if not rule.kind.has_period or rule.kind.has_period(former, rule) then
        former.changed = true
        counter = with_less_left(rule, former, counter)
      end
    end
  end
  return counter
end

---@param key integer
---@param rule Rule
local function load_counter(key, rule)
  local counter
  if rule.algorithm == CONCURRENT then
    counter = rule.kind.load(nil, KEYS[key])
  elseif values[key] then
    counter = load_value(values[key], rule)
  else
    counter = load_former(key, rule)
  end
  counters[key] = counter
  kinds[key] = rule.kind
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

-- Actions -------------------------------------------------------------------------------------------------------------

---@param key integer of the exemption, or 0
---@param fingerprint number
local function is_exempt(key, fingerprint)
  return key > 0 and if_live(values[key]) and read('<d', values[key], 9) == fingerprint
end

---Returns a charge's status and wait, and changes nothing. The node has said what it knows of a lasting quota. If Redis
---has less, it has lost counts, and the node will restore them and ask again.
---@param counter table
---@param rule Rule
---@param amount number
---@param least_used number
---@param must_exist boolean
local function check(counter, rule, amount, least_used, must_exist)
  if must_exist and counter.expires == 0 then return MISSING, 0 end
  if least_used > 0 and rule.capacity - rule.kind.standing(counter, rule) < least_used then return BEHIND, 0 end
  if amount > rule.capacity then return OVER, rule.length end
  local wait = rule.kind.wait(counter, rule, amount)
  -- A call waits for a slot in its node's queue, and never here.
  local longest_wait = rule.algorithm == CONCURRENT and 0 or rule.wait
  return wait > longest_wait and OVER or WITHIN, wait
end

---Applies an action that changes a counter whether or not there is room. Returns the counter.
---@param action integer
---@param key integer
---@param rule Rule
---@param amount number
---@param stamp number
local function adjust(action, key, rule, amount, stamp)
  local kind = rule.kind
  local counter = counters[key] or load_counter(key, rule)
  if action == RELEASE or action == REFUND and counter.expires > now then
    kind.give_back(counter, rule, stamp, amount)
  elseif action == SURCHARGE then
    kind.take(counter, rule, 0, amount)
  elseif action == RENEW then
    local deadline = tonumber(redis.call('ZSCORE', KEYS[key], lease)) or 0
    if deadline < now + lifetime then kind.take(counter, rule, 0, amount) end
  elseif action == RESET then
    -- The note keeps a node that has not heard of the reset from restoring the old count.
    redis.pcall('SET', KEYS[key] .. ':reset', string.format('%d', stamp), 'PX', milliseconds(2 * rule.length))
    counter = kind.load(nil, KEYS[key])
    counters[key] = counter
  end
  counter.changed = true
  return counter
end

-- The calls -----------------------------------------------------------------------------------------------------------

local input = ARGV[2]
local position = 1
local output = { pack('<d', now) }
local output_count = 1
-- These hold the charges of one call between its two passes. A table for each charge would cost Redis more.
local rule_of, counter_of, amount_of, wait_of, status_of = {}, {}, {}, {}, {}

while position < #input do
  local action, charges
  action, charges, lifetime, lease, position = read(CALL, input, position)
  local is_admitted = action == ADMIT
  local delay = 0

  -- First, check or adjust each charge.
  for index = 1, charges do
    local rule_number, key, exemption, amount, stamp, least_used, must_exist
    rule_number, key, exemption, amount, stamp, least_used, must_exist, position = read(CHARGE, input, position)
    local rule = rules[rule_number]
    local counter
    local status, wait = WITHIN, 0
    if action == ADMIT and exemption > 0 and is_exempt(exemption, stamp) then
      status = UNSEEN
    elseif action == ADMIT or action == PEEK then
      counter = counters[key] or load_counter(key, rule)
      status, wait = check(counter, rule, amount, least_used, must_exist == 1)
      if status >= BEHIND or status == OVER and not rule.shadow then is_admitted = false end
      if wait > delay and not rule.shadow then delay = wait end
    elseif action == FIND_EXEMPTION then
      status = is_exempt(exemption, stamp) and UNSEEN or WITHIN
    elseif action == EXEMPT then
      values[exemption] = pack('<dd', now + lifetime, stamp)
      store(exemption, values[exemption], now + lifetime)
    elseif action == PROBE then
      -- A probe proves that Redis takes writes, and leaves nothing behind.
      store(key, '', now + SECOND)
      store(key, '', 0)
    else
      counter = adjust(action, key, rule, amount, stamp)
    end
    rule_of[index], counter_of[index], amount_of[index] = rule, counter, amount
    status_of[index], wait_of[index] = status, wait
  end

  -- Then count all of them, if none refused, and report on each.
  for index = 1, charges do
    local rule, counter = rule_of[index], counter_of[index]
    local status, wait = status_of[index], wait_of[index]
    local stamp, remaining, until_whole = 0, 0, 0
    if is_admitted and status == WITHIN then
      stamp = rule.kind.take(counter, rule, rule.wait > 0 and max(delay, wait) or 0, amount_of[index])
      counter.changed = true
      status = COUNTED
    end
    if counter then remaining, until_whole = rule.kind.standing(counter, rule) end
    output_count = output_count + 1
    output[output_count] = pack(OUTCOME, status, wait, remaining, until_whole, stamp)
  end
end

for key, counter in pairs(counters) do
  if counter.changed and kinds[key].save then store(key, kinds[key].save(counter), counter.expires) end
end
return table.concat(output)
