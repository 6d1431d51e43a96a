-- Shows Java's readers as readers, and its fair waiters, as { id }, among ours.

-- include operations/inspect
-- include redisson/read-write
-- include redisson/fair-queue

local function rank_in(cursor)
  return tonumber(string.match(cursor or '', '^%((.*)') or '')
end

local function inspect_with_java(lock, cursor)
  local page = inspect(lock, cursor)
  for _, holder in ipairs(page.holders) do
    holder[1] = describe_owner(lock, holder[1])
  end
  if page.cursor and not rank_in(page.cursor) then
    return page
  end

  -- A Java waiter is on the page that has the tickets right behind it.
  local from, to = rank_in(cursor) or 0, rank_in(page.cursor) or math.huge
  local rank_ahead, index = 0, 1
  for _, entry in ipairs((read_line(lock))) do
    if entry.last_rank then
      rank_ahead = entry.last_rank + 0
    elseif from <= rank_ahead and rank_ahead < to then
      while page.waiters[index] and page.waiters[index][2] + 0 <= rank_ahead do
        index = index + 1
      end
      table.insert(page.waiters, index, { entry.id })
      index = index + 1
    end
  end
  return page
end
