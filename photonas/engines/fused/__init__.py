"""Stages of the network as single kernels, each for all the candidates of a stack.

A piece is made from the candidates' own torch modules and works on their own weights. It is one
node of torch's autograd graph, so it can stand beside any plain module. Candidates are computed one
after another inside the kernel: none can change a bit of another's result.
"""
