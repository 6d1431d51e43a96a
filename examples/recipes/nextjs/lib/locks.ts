import { createLocks, type Locks } from 'redis-baton';

const options = { redis: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379', waitMs: 10_000 };

const shared = globalThis as { locks?: Locks };
export const locks = (shared.locks ??= createLocks(options));
