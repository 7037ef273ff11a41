"""The former name of `blobs`."""

from acm_runtime.values.blobs import Values as Values
