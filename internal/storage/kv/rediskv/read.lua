-- Reads a range a few members at a time, so that it can stop at a size as well as at a count.
--
-- KEYS[1]  the table
-- ARGV[1]  the BYLEX bound to start from
-- ARGV[2]  the BYLEX bound to stop at
-- ARGV[3]  the most members to return
-- ARGV[4]  a size in bytes; the member that passes it is the last
-- ARGV[5]  'REV' to read backwards, or absent
--
-- Returns the members.
local key, from, to, limit, room = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])

local members, count, largest, step = {}, 0, 1, 4
while true do
  step = math.min(step, limit - count)
  local page = redis.call('ZRANGE', key, from, to, 'BYLEX', 'LIMIT', '0', step, unpack(ARGV, 5))
  for i = 1, #page do
    local size = #page[i]
    count, room = count + 1, room - size
    members[count] = page[i]
    if room < 0 then
      return members
    end
    if size > largest then
      largest = size
    end
  end
  if #page < step or count == limit then
    return members
  end
  from = '(' .. page[#page]
  step = math.min(4 * step, 64, math.floor(room / largest) + 1)
end
