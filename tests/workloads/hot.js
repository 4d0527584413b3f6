// Spins in one function for as many seconds as its argument says.

function hotLeaf(x) {
    for (let i = 0; i < 1000000; i++) x = (x * 31 + i) | 0;
    return x;
}

console.log("ready");
for (let x = 0, end = Date.now() + 1000 * Number(process.argv[2]); Date.now() < end; )
    x = hotLeaf(x);
