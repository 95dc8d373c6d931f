echo "$1" >> "$2/../../../../starts.txt"
shift 2
echo "given $*"
