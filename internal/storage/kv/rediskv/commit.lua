-- Checks a guard, then runs a list of write commands.
--
-- KEYS     every key that the commands touch; the guard's table is first
-- ARGV[1]  the guard's escaped key, or '' for no guard
-- ARGV[2]  the member that the guard expects, or '' for none
-- ARGV[3]  the member that the commands leave in its place, or '' for none
-- ARGV[4…] the commands, each as its number of words and then the words
--
-- Returns 1 if the commit is applied, now or before, and 0 if it is refused.
local keys, args, call = KEYS, ARGV, redis.call
local guarded, key, expected, next_member = keys[1], args[1], args[2], args[3]
local count = #args

-- Redis undoes nothing, so whatever could fail halfway must fail here: a key of another type, or
-- a command that the user may not run. A user without ZADD has no tables to damage.
for i = key == '' and 1 or 2, #keys do
  call('ZCARD', keys[i])
end
local at, allowed = 4, 'ZADD'
while at <= count do
  local last, name = at + args[at], args[at + 1]
  if name ~= 'ZADD' and name ~= allowed then
    if not redis.acl_check_cmd(unpack(args, at + 1, last)) then
      return redis.error_reply('NOPERM this user may not run ' .. name)
    end
    allowed = name
  end
  at = last + 1
end

if key ~= '' then
  -- Removing the expected member is the last check and the first write in one.
  if expected == '' or call('ZREM', guarded, expected) == 0 then
    local absent = call('ZLEXCOUNT', guarded, '[' .. key .. '\0', '(' .. key .. '\1') == 0
    if expected ~= '' or not absent then
      if not (next_member == '' and absent or next_member ~= '' and call('ZSCORE', guarded, next_member)) then
        return 0
      end
      -- A repeat. WAIT and WAITAOF cover only what precedes this connection's last write, so
      -- make one that changes nothing.
      call('ZADD', guarded, '0', '')
      call('ZREM', guarded, '')
      return 1
    end
  end
end

at = 4
while at <= count do
  local last = at + args[at]
  call(unpack(args, at + 1, last))
  at = last + 1
end
return 1
