// A NestJS application whose running requests all finish after SIGTERM.
//
//   npx tsx --tsconfig examples/tsconfig.json examples/recipes/nest-server.mts
//   curl -X POST http://127.0.0.1:3000/orders/001
import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Inject, Injectable, Module, Param, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { createLocks, synchronized } from 'redis-baton';

const { REDIS_URL = 'redis://127.0.0.1:6379', PORT = '3000' } = process.env;

@Injectable()
class LockService {
  readonly locks = createLocks({ redis: REDIS_URL, waitMs: 30_000 });

  onApplicationShutdown() {
    return this.locks.close();
  }
}

@Controller('orders')
class Orders {
  private sold = 0;

  constructor(@Inject(LockService) readonly service: LockService) {}

  @Post(':sku')
  @synchronized((self, sku) => self.service.locks.getFairLock(`example:goods:${sku}`))
  async sell(@Param('sku') sku: string) {
    const next = this.sold + 1;
    await sleep(20); // Stands for the time between a read and a write.
    return { sku, sold: (this.sold = next) };
  }
}

@Module({ controllers: [Orders], providers: [LockService] })
class Shop {}

const app = await NestFactory.create(Shop, { logger: ['error'] });
app.enableShutdownHooks();
await app.listen(Number(PORT), '127.0.0.1');
console.log(`listening on ${await app.getUrl()}`);
