-- Puts one task on a Celery queue for each slot of a job, in place of `celery beat`:
--
--   redis-cli KEYDB.CRON reports REPEAT 60000 "$(cat docs/examples/feed_celery.lua)" 1 celery report
--
-- KEYS[1] is the queue and ARGV[1] the task's name. The task gets the slot's time, in Unix ms.
local queue, task = KEYS[1], ARGV[1]
local due = string.format('%d', redis.job.due)
local id = redis.job.name .. ':' .. due

-- Version 2 of Celery's message protocol. The body is [args, kwargs, embedded options].
return redis.call('LPUSH', queue, cjson.encode({
  body = '[[' .. due .. '], {}, {}]',
  ['content-type'] = 'application/json',
  ['content-encoding'] = 'utf-8',
  headers = {lang = 'py', task = task, id = id},
  properties = {
    correlation_id = id,
    delivery_tag = id,
    delivery_info = {exchange = '', routing_key = queue},
  },
}))
