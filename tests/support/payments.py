"""A payment service that treats idempotency keys as Stripe does."""

from collections import Counter, defaultdict

from aiohttp import web


class Payments:
    """`POST /charge/NAME` charges a customer, and `GET /customers` lists them."""

    def __init__(self, customers=""):
        self.customers = list(customers)
        self.failures = defaultdict(list)  # by customer, the statuses of the next answers
        self.failure_headers = {}
        self.charged = Counter()
        self.keys = defaultdict(list)  # by customer, of every request
        self._stored = {}

    async def answer(self, request):
        if request.method == "GET":
            return [{"name": name} for name in self.customers]
        name, key = request.path.rpartition("/")[2], request.headers.get("idempotency-key")
        self.keys[name].append(key)
        asked = request.raw_path, await request.read()
        first, status = self._stored.get(key, (asked, None))
        assert first == asked, "a key has passed to another request"
        if status is None:
            status = self.failures[name].pop(0) if self.failures[name] else 200
            self.charged[name] += status == 200
            if key and status not in (409, 429, 503):  # which come from in front of the store of keys
                self._stored[key] = asked, status
        return web.json_response({"paid": name}, status=status, headers=self.failure_headers if status >= 400 else {})

    @property
    def calls(self):
        return {name: len(keys) for name, keys in self.keys.items()}

    def key_pattern(self, name):
        """Such as "aab" for two requests under one key and a third under another."""
        distinct = list(dict.fromkeys(self.keys[name]))
        return "".join(chr(ord("a") + distinct.index(key)) for key in self.keys[name])
