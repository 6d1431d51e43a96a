// OpenTelemetry spans for every wait and hold, under the span of the code that asked for the lock.
import { subscribe } from 'node:diagnostics_channel';
import { setTimeout as sleep } from 'node:timers/promises';
import { SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { createLocks, type HoldMessage, type WaitMessage } from 'redis-baton';

// In a real program, this is your SDK's set-up, with an exporter to your collector.
const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
const tracer = trace.getTracer('example');

for (const phase of ['wait', 'hold']) {
  subscribe(`redis-baton:${phase}`, (message) => {
    const { name, mode, outcome, startTime, durationMs, error } = message as WaitMessage | HoldMessage;
    // The message comes at the end, so the span is backdated. The SDK takes performance.now() times.
    const span = tracer.startSpan(`lock ${phase}`, {
      startTime,
      attributes: { 'lock.name': name, 'lock.mode': mode, 'lock.outcome': outcome },
    });
    if (error instanceof Error) span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
    span.end(startTime + durationMs);
  });
}

const locks = createLocks({ redis: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' });

function checkout(buyer: string) {
  return tracer.startActiveSpan(`checkout ${buyer}`, async (span) => {
    try {
      await locks.getFairLock('example:goods').withLock(() => sleep(100));
    } finally {
      span.end();
    }
  });
}

await Promise.all([checkout('a'), checkout('b')]);
await locks.close();

const spans = exporter.getFinishedSpans();
for (const { name, parentSpanContext, duration, attributes } of spans) {
  const parent = spans.find((span) => span.spanContext().spanId === parentSpanContext?.spanId);
  const ms = Math.round(duration[0] * 1e3 + duration[1] / 1e6);
  if (parent) console.log(`${parent.name} > ${name}: ${String(attributes['lock.outcome'])} after ${ms} ms`);
}
