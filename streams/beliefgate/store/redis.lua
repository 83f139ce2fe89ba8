-- One partition: KEYS[1] is a hash of entries, names and the checkpoint; KEYS[2] holds the links.
-- ARGV[1] is a MessagePack array: the operation, then its arguments.
local hash, links = KEYS[1], KEYS[2]
local operation, a, b, c = unpack(cmsgpack.unpack(ARGV[1]))

-- Lua cannot unpack more than about 8,000 values at once.
local function in_chunks(command, key, items, collect)
    for first = 1, #items, 4000 do
        local reply = redis.call(command, key, unpack(items, first, math.min(first + 3999, #items)))
        if collect then
            for i = 1, #reply do collect[#collect + 1] = reply[i] end
        end
    end
    return collect
end

-- If either key was evicted, the other is worthless: there is no checkpoint.
local checkpoint = redis.call('EXISTS', links) == 1 and redis.call('HGET', hash, '') or ''

if operation == 'get' then
    return { checkpoint, in_chunks('HMGET', hash, a, {}) }
elseif operation == 'scan' then
    return { checkpoint, redis.call('ZRANGE', links, '(' .. a, '(' .. b, 'BYLEX', 'LIMIT', 0, c) }
elseif checkpoint == a then
    if operation == 'reset' then
        redis.call('UNLINK', hash, links)
    end
    -- A full Redis refuses a script's first write or none, so the step stays whole.
    redis.call('HSET', hash, '', b)
    redis.call('ZADD', links, 0, '')
    in_chunks('HDEL', hash, c.delete)
    in_chunks('HSET', hash, c.set)
    in_chunks('ZREM', links, c.unlink)
    in_chunks('ZADD', links, c.link)
end
return { checkpoint, {} }
