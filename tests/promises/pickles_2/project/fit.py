import sys

print("loss: 0.25", sys.argv[1:])
