FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[postgres]" \
    && rm -r /src \
    && useradd --create-home scorer

USER scorer
WORKDIR /home/scorer
ENTRYPOINT ["shadowscore"]
CMD ["run"]
