"""Serving agents and people. `dispatcher` takes their plans, and needs no extra; `app` is the web service."""
