FROM python:3.13-slim AS build
WORKDIR /src
COPY requirements/server.txt requirements/
RUN python -m venv /opt/asklater \
    && /opt/asklater/bin/pip install --no-cache-dir --require-hashes -r requirements/server.txt
COPY pyproject.toml README.md ./
COPY asklater asklater
RUN /opt/asklater/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home asklater && install -d -o asklater /data
COPY --from=build /opt/asklater /opt/asklater
ENV PATH=/opt/asklater/bin:$PATH \
    ASKLATER_CONFIG=/etc/asklater/asklater.yml \
    ASKLATER_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8080/healthz', timeout=4)"]
ENTRYPOINT ["asklater"]
CMD ["serve", "--health", "0.0.0.0:8080"]
