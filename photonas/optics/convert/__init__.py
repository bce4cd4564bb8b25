"""Circuits to and from Perceval and MerLin. Those take seconds to import, so import this late."""
