from onceward import App, Context
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
app = App()


def query():
    with trace.get_tracer("shop").start_as_current_span("query"):
        pass


@app.function(webhook="traced")
async def traced(ctx: Context):
    await ctx.step("look up", query)
