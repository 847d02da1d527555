# From the root of the checkout: docker build -f ops/Dockerfile -t onceward .
FROM python:3.13-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/onceward \
    && /opt/onceward/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim-bookworm
RUN useradd --uid 10001 --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin onceward
COPY --from=build /opt/onceward /opt/onceward
ENV PATH=/opt/onceward/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 10001
EXPOSE 5678
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:5678/healthz/readiness')"]
ENTRYPOINT ["onceward"]
CMD ["serve", "--host", "0.0.0.0"]
