"""Django's Postgres backend, which tells a pooled connection that has ended without the round trip of a query."""

import select
from typing import Any

from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        pool: Any = self.pool
        for _ in range(pool.max_size):
            connection = super().get_new_connection(conn_params)
            # All that Postgres ever says to an idle client is goodbye.
            unread = select.poll()
            unread.register(connection, select.POLLIN)
            if not unread.poll(0):
                return connection
            connection.close()
            pool.putconn(connection)
        return super().get_new_connection(conn_params)
